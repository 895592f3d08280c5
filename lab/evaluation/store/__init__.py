"""The SQLite file of finished texts, from which an evaluation resumes."""
