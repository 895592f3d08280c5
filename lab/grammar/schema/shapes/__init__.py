"""What a schema allows, as a list of alternative shapes with no logic left in them."""
