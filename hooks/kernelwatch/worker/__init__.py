"""What runs inside a worker process, in the environment of the commit being measured."""
