"""The spherical operators beside torch-harmonics and ducc0."""
