"""What has got worse along a branch, and which commit did it."""
