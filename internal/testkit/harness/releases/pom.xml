<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the bundles of the releases that docs/engines.md covers. Their other jars are those of ../pom.xml. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>releases-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem><groupId>org.apache.paimon</groupId><artifactId>paimon-bundle</artifactId><version>1.4.2</version></artifactItem>
            <artifactItem><groupId>org.apache.paimon</groupId><artifactId>paimon-bundle</artifactId><version>2.0.0</version></artifactItem>
            <artifactItem><groupId>org.apache.paimon</groupId><artifactId>paimon-bundle</artifactId><version>2.1.1</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
