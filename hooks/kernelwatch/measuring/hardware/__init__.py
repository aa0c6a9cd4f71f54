"""What this machine is made of, found without opening a device."""
