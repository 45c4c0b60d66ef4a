"""``python -m kblp`` is the ``kblp`` command."""

from kblp._cli.app import main

if __name__ == "__main__":
    main()
