"""On a GPU, one text's next decode starts as soon as its token is known. The rest is done meanwhile."""
