"""A record as text, files and pictures, and a saved record opened again."""
