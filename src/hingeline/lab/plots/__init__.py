"""Pictures of losses, boundaries and optimisers. Each draws on `ax`, or on a new figure, and returns it."""
