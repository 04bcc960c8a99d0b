"""The bank document, and the rules by which it turns answers into item scores."""
