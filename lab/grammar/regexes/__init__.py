"""Regular expressions: parsing them, converting them to GBNF, and searching a text with them."""
