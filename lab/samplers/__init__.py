"""The bundled stages, a file for each family. Above each class stands its definition in plain NumPy."""
