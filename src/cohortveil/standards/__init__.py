"""What cohortveil knows of OMOP and SDTM: each standard field's role and settings."""
