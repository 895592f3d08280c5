"""Converting JSON Schemas and tool definitions to GBNF. Every text that the grammar allows is valid."""
