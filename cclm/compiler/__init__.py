"""From a checked specification and instances to one sparse integer program."""
