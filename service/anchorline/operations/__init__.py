"""What the product does. An operation checks its key's rights, and owns its transaction."""
