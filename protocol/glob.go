package protocol

// matches reports whether text fits one of Redis's patterns, which go by bytes:
// * is any run, ? any one, [a-c] and [^a-c] one of a class, and \ quotes the next.
// Go's glob libraries differ on classes, slashes or text that is not UTF-8.
func matches(pattern, text []byte) bool {
	// Only the last star ever needs to take more.
	var afterStar, afterRun []byte
	for {
		if len(pattern) > 0 && pattern[0] == '*' {
			if pattern = pattern[1:]; len(pattern) == 0 {
				return true
			}
			afterStar, afterRun = pattern, text
			continue
		}
		if len(text) == 0 {
			return len(pattern) == 0
		}
		if c := text[0]; len(pattern) > 0 && pattern[0] == c && c != '[' && c != '\\' { // It spares most bytes a call.
			pattern, text = pattern[1:], text[1:]
		} else if rest, ok := matchByte(pattern, c); ok {
			pattern, text = rest, text[1:]
		} else if afterStar == nil {
			return false
		} else {
			afterRun = afterRun[1:]
			pattern, text = afterStar, afterRun
		}
	}
}

func matchByte(pattern []byte, c byte) (rest []byte, ok bool) {
	switch {
	case len(pattern) == 0:
		return nil, false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		pattern = pattern[1:]
	}
	return pattern[1:], pattern[0] == c
}

// matchClass lets the end of the pattern close a class.
func matchClass(class []byte, c byte) (rest []byte, ok bool) {
	negated := len(class) > 0 && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for len(class) > 0 && class[0] != ']' {
		switch {
		case class[0] == '\\' && len(class) > 1:
			ok, class = ok || class[1] == c, class[2:]
		case len(class) > 2 && class[1] == '-':
			ok, class = ok || min(class[0], class[2]) <= c && c <= max(class[0], class[2]), class[3:]
		default:
			ok, class = ok || class[0] == c, class[1:]
		}
	}
	return class[min(1, len(class)):], ok != negated
}
