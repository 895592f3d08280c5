"""The bundled stages, related ones together. Above each class is its definition in plain NumPy."""
