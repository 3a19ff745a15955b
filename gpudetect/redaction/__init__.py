"""Making the text in images and videos unreadable."""
