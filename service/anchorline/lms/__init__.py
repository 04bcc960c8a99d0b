"""Outgoing calls: grades to a learning platform by LTI 1.3, and signed webhooks. No database."""
