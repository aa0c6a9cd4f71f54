"""What the workflows in `.github/` do, as commands that can be tested without GitHub."""
