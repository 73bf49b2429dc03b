"""Source code as definitions: languages, outlines, splicing and fault localisation."""
