"""Whole jobs. The only place that joins the layers below."""
