"""Says why: conflicts (IIS), why-not, what gold breaks, and the program as a file."""
