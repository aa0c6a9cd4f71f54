"""What the dashboard costs, on a generated history."""
