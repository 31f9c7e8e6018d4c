"""What the commands do. A workflow takes ports and emits events; it never prints."""
