"""The one rule editor: goal controls, sliders' starting points and marks, the save button, and reopening."""
