"""The objectives bench: from a data report to a tested ML claim."""
