"""The two small networks that ship. `runtime` runs them; the other modules define and train them."""
