"""The ``kblp`` command. Only `app` and `console` load before a command has been chosen."""
