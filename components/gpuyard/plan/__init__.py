"""From what the user wrote to workloads with every value decided."""
