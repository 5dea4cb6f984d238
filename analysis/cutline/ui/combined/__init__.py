"""The panels of the Combined rules page, one for each kind."""
