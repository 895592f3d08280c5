"""How a stage is declared: its parameters, its name in the registry and its text form."""
