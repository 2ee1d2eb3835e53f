include(GNUInstallDirs)

# A package carries there the libraries that differ between distributions.
set_target_properties(harrier PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/harrier")
install(TARGETS harrier)
install(FILES systemd/harrier.service DESTINATION lib/systemd/system)
install(FILES packaging/harrier.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/harrier.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME harrier)
install(FILES packaging/harrier.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/harrier)
install(DIRECTORY packaging/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/harrier)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE TYPE DOC)
