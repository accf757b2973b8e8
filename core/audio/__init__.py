"""Sound as samples: decoding, the shared spectrum, and simulated noise, rooms and microphones."""
