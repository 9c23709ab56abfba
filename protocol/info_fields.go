package protocol

// infoField is one line of an INFO or STATS reply. It is the first that is set
// of null, real and text, or else the integer value.
type infoField struct {
	name  string
	null  bool
	real  *float64
	text  string
	value uint64
}

func (s *session) writeInfo(fields []infoField) {
	s.out.Map(len(fields))
	for _, field := range fields {
		s.out.Simple(field.name)
		s.writeInfoValue(field)
	}
}

func (s *session) writeInfoValue(field infoField) {
	switch {
	case field.null:
		s.out.Null()
	case field.real != nil:
		s.out.Double(*field.real)
	case field.text != "":
		s.out.BulkString(field.text)
	default:
		s.out.Uint(field.value)
	}
}
