"""Finding the answer in a text, and deciding whether it is the expected one."""
