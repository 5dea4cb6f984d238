"""The rule engine: metrics, goals, tuning, hold-out, certificates, cost and saved rules."""
