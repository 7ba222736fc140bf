"""A semidefinite relaxation of a network, which sees how its units move together."""
