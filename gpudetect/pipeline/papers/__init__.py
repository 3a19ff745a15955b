"""The stages of the models ``fabrizio`` and ``zini``, as the two papers give them."""
