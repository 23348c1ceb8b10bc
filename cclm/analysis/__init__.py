"""Says why: conflicts, why-not, the next-best answers, what gold breaks, and the program as a file."""
