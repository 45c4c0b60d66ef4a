"""From a rule's text to its condition and claims."""
