"""From exports to a bundle: importing, fitting, exporting and evaluating."""
