"""From the bytes of an entry to an event, or to the reason why it is none."""
