"""The sweep file: its schema, its distributions and the bundled presets."""
