"""The functions that tune and price rules, as commands, pages and Python call them."""
