"""Which cases to label next, and what their labels certify."""
