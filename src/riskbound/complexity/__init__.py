"""How well a class of robust linear models can fit noise."""
