"""The built-in suite: one module a family. Imports between them are relative, since a wheel renames it."""
