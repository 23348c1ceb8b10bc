"""From a checked specification and instances to one sparse 0-1 program."""
