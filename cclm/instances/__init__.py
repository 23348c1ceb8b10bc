"""What goes in and what comes out: instances, their tables, and answers."""
