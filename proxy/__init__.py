"""The implementation of tokenpulse. Internal: nothing here is a public Python interface."""
