"""What people decide by: several metrics at once, slices, and a threshold that is proven."""
