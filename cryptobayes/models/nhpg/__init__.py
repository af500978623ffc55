"""The regime-switching regression of Koki, Leonardos and Piliouras."""
