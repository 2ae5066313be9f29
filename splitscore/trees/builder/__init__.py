"""The level-wise tree builder, which every algorithm configures with a `SplitStrategy`."""
