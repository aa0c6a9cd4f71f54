"""Small real applications, as dpbench defines them."""
