"""The dashboard: from stored results to series, open regressions, and the data behind the pages."""
