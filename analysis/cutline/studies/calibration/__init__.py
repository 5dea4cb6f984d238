"""Whether probabilities can be taken at their word, and how to fix them."""
